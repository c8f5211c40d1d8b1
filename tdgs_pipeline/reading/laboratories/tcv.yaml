# TCV's bolometry as MATLAB structs, beside the equilibria of LIUQE and FBTE.
recognised_by:
  /shot_data: [bolo_data, bolo_time]

time_unit: s
ignore: ["*liuqe*", "*fbte*"]
