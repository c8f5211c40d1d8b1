# FAIR-MAST. Level 1 names its groups by three letters, and level 2 as IMAS does.
recognised_by:
  /efm: []
  /ayc: []
  /amc: []
  /xsx: []
  /bolometer/power: [bolometer_channel]
  /pf_active/coil_current: [current_channel]
  /pf_passive/ring_current: [ring_current_channel]
  /soft_x_rays/tangential_cam: [tangential_cam_channel]

time_unit: s

ignore:
  # Equilibria and other reconstructions.
  - /efm
  - /esm
  - /esx
  - /equilibrium
  # Coils, gas, beams and control.
  - /amc
  - /amm
  - /aga
  - /anb
  - /xdc
  - /pf_active
  - /pf_passive
  - /gas_injection
  - /pulse_schedule
  - /controllers
  # What describes Thomson scattering and Langmuir probes.
  - /a??/chi2
  - /a??/r
  - /a??/instrument_*
  - /atm/angle
  - /atm/cal_*
  - /atm/new_*
  - /atm/polyname
  - /atm/pulse
  - /atm/scat_length
  - /alp/*_timemid

arrays:
  # Unlike in IMAS, 1 is a working channel and 0 a failed one.
  - signals: /bolometer/power
    good_channels: validity
