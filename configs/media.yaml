input: ???       # a video, an image, a folder of them, or a list such as [a,b]
reference: null  # a folder with a master shot reference, in place of shot detection
