kind: pictures
canvas: null  # null: the dataset's, like the next three
encoder: null  # `none` for a dataset without captions
emb_dim: null
max_tokens: null
grid: 8
leaf: 256  # a leaf may be the whole canvas

width: 128  # of the ground network
depth: 3  # its hidden layers
components: 4  # logistics for a pixel
heads: 12  # the most hues of things that vary; 0: only rigid things
kinds: 128  # the most kinds of object
side: 32  # the largest object, in px
slots: 4  # objects that a caption can ask for; a picture may have any number
