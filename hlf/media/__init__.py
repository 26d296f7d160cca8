"""Reading images, video, shot boundaries and transcripts."""
