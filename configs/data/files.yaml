source: files
path: null       # a label table, a folder or a list of them; default: the built-in demo
blank: unjudged  # or absent: what a blank cell means
images: null     # the folder of the keyframes, where the label format does not say
ignore: []       # columns that are not concepts
reference: null  # a master shot reference, for labels that are time ranges
