"""Label tables, as spreadsheets save them."""
