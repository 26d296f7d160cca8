model: null        # a training run's model folder
trust_code: false  # let the model import descriptors from outside hlf
backbone: null     # the folder of the model's pretrained weights, if they have moved
