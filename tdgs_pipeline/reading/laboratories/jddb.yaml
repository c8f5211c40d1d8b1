# JDDB, the disruption database of J-TEXT: a dataset under /data for each signal.
recognised_by:
  /data/*: [SampleRate, StartTime]

# A signal on an uneven time keeps that in Dim. Its SampleRate is then a placeholder.
time: Dim
sample_rate: SampleRate
rate_unit: Hz
start_time: StartTime
time_unit: s
