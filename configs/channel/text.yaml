# @package channels.text
# channel=text adds Karlsruhe 2007's transcript channel to any experiment.
features:
  - descriptor: {_target_: hlf.descriptors.words.Words}
detector: {_target_: hlf.models.text.RelativeTermFrequency}
