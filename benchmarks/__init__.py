"""Speed, memory and accuracy of hlf beside its peers."""
