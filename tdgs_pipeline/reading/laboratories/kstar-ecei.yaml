# The ECE imaging systems of KSTAR: /ECEI/ECEI_GT0101/Voltage and so on.
recognised_by:
  /ECEI: [SampleRate, TriggerTime]

sample_rate: SampleRate
rate_unit: kHz
# The record starts at the first of the trigger's times.
start_time: TriggerTime
