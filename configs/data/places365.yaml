# python train.py data=places365
# Places365 (Zhou, Lapedriza, Khosla, Oliva and Torralba, 2017), under its authors' terms of use.
source: places365
root: ~/.cache/places365
# 0: only the 36,500 validation photos (about 500 MB), which hlf splits.
# More: so many training photos of each scene too, out of an archive of 1.8 million (26 GB).
train_per_scene: 0
# Model-labelled from the scenes' names. A concept is absent from every scene not listed for it.
scenes:
  Bridge: [bridge, rope_bridge, viaduct]
  Cityscape: [downtown, skyscraper]
  Classroom: [classroom, kindergarden_classroom, lecture_room]
  Desert: [desert/sand, desert/vegetation, desert_road]
  Forest: [bamboo_forest, forest/broadleaf, forest_path, forest_road, rainforest]
  Harbor: [harbor]
  Kitchen: [galley, kitchen, restaurant_kitchen]
  Mountain: [mountain, mountain_path, mountain_snowy, volcano]
  Office: [home_office, office, office_cubicles]
  Road: [desert_road, field_road, forest_road, highway]
  Snow: [crevasse, glacier, igloo, mountain_snowy, ski_resort, ski_slope, snowfield]
  Street: [alley, crosswalk, street]
  Waterscape: [beach, coast, lagoon, lake/natural, ocean, river, wave]
