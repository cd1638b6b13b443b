defaults:
  - _self_
  - data: mushroom
  - method: mcd
  - network: mlp
  - experiment: null
  - override hydra/launcher: joblib
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# paper for the bundled Mushroom, fair for any other table.
# A value written paper_or_fair:A,B is A under protocol=paper, and B under protocol=fair.
# One written by_task:A,B is A for a target of classes, and B for a target of numbers.
protocol: ${default_protocol:}
seed: 0
draws: 100
device: cpu # or cuda, for the torch methods
rerun: false
metrics: [] # metrics of your own, by the names of their files
objective: validation_nll # or validation_accuracy, validation_rmse: what hydra/sweeper=optuna tunes for

method:
  calibration: none # or temperature, which is fitted on held-out training rows

data:
  path: null # a file, a folder of tables or of images by class, sklearn:NAME or openml:ID
  target: null # a name, or a position from 1
  task: null # classification or regression; by default, the target decides
  name: null # by default, the file's
  test_size: 0.2
  train_size: null # the most training rows
  stratify: ${paper_or_fair:false,true} # also keeps duplicate rows on one side
  validation_size: 0.0 # the share of the noisy training rows to hold out, for tuning
  truth: null # a column or a file with the true labels, to score on
  test_path: null # a test table, in place of a split
  splits: null # a file or a folder with fixed splits, of which the seed picks one
  ood_classes: [] # classes to keep out of training, and to score as out of distribution (auto picks one), or
  ood_path: null # other data with the same columns, to score so
  # How to read the file. null lets the file decide.
  id: null
  header: null
  sheet: null
  encoding: utf-8
  delimiter: null
  decimal: null # point or comma
  day_first: null
  drop: []
  keep: []
  categorical: []
  keep_case: false # true keeps labels and categories apart that differ in letter case
  text: [] # columns of free text that the reader takes for something else
  image: null # the column with the paths of images
  image_folder: null # where those paths start; by default, beside the table
  image_size: null # the side to which images are resized; by default 64, and smaller ones stay
  embedder: null # a pretrained model for the images or else the text, by name or folder
  group: null # rows that share a value stay on one side of the split
  annotator: null # who gave each label; never a feature
  answer_columns: [] # one column an annotator; without a target, their majority is the label

noise:
  type: both # both, features or labels
  rate: 0.0
  labels: ${by_task:uniform,outliers} # uniform, pair, class, instance, hard, uneven; gaussian, outliers, swap
  features: cells # cells, rows, gaussian or missing; for images also blur or occlusion
  label_rate: null # these two override type and rate
  feature_rate: null
  class_rates: null # for labels=class: a rate for each class, or
  matrix: null # the chance that each true class (row) gets each label (column)
  as_given: false # true leaves those unscaled; set for you when you give no rate
  test_rate: 0.0 # feature noise on the test rows, of the model that noise.features names

tracking:
  experiment: bnnoise

hydra:
  # The store holds each run's config and traceback, so Hydra writes only a cluster's logs.
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
  sweep:
    dir: mlruns/hydra
    subdir: .
  help:
    app_name: bnnoise train
    header: "Train one method on noisy data, or sweep with -m: bnnoise train -m method=mcd,bbb,vi noise.rate=0,0.2\n"
