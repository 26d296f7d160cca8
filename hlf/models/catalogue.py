"""Importing this registers the encoders, the fusion rules, and the detectors with no trainer."""

from hlf.models import fusion, system
from hlf.models.detectors import ridge, svm, text
from hlf.models.encoders import thesaurus
