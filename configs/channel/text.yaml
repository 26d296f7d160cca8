# @package channels.text
# channel=text adds Karlsruhe 2007's transcript channel to any experiment.
features:
  - descriptor: {_target_: words}
detector: {_target_: term_frequency}
