# How one machine's files are read: tdgs clean PATH --machine configs/machine.yaml
# Copy this file and keep the keys that you need. docs/reading.md explains them.
# `tdgs inspect PATH --yaml` prints one for your own files to start from.

# Only this time is judged, in seconds. Either end may be null, or differ by shot: /meta/DownTime - 30 ms
window_s: [0.05, null]

# The shot's id, sought in the file's path followed by the array's. This takes 4711 from ece_4711_v2.h5.
shot_id: '(\d{4,})[^/]*\.h5'

# Only these arrays are read. Each key but `signals` may also stand at the top level, where it holds for all arrays.
arrays:
  - signals: /signals
    axis_order: channel-first
    time: /time
    time_unit: s
    # Names, globs, or 1-based numbers and ranges. A skipped channel keeps its row, and is unjudged.
    skip: [1]

  - signals: /bolometer/power
    # Without this, it is an error if no input of a run has the array.
    optional: true
    names: /bolometer/chord_names
    # Each group is judged by itself, and so are the channels that are left.
    groups:
      upper: [1-20]
      lower: ["L*"]
