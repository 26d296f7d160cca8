"""Reading video files: the pictures that a player shows, their subtitles and their timecode."""
