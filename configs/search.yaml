# hlf search query="snowy road at night" input=videos/ output=hits/
defaults:
  - common
  - media
  - ranking
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

query: ???  # a sentence, or the path of an example image
prompt: "this is a photo of {}."
embedding:
  _target_: image_text
  weights: google/siglip2-base-patch16-224  # a name on the Hugging Face hub, or a folder
