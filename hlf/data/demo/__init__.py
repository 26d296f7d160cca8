"""The built-in demo: generated landscapes and their label table."""

from hlf.data.demo.painting import CONCEPTS, Scene, paint_scene
from hlf.data.demo.table import demo_table, write_demo
