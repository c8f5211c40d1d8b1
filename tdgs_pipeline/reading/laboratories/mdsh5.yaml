# MDSplus signals as mdsh5 saves them: /SHOT/TREE/NODE with data, dim0 and so on. The time's unit is not saved.
recognised_by:
  /*/*/*: [data, dim0]
  /*/*: [data, dim0]
  /*: [data, dim0]

time: [dim0, dim1]
