# The GPU chooses what to run from what a buffer holds. Try -D mode=0, 1, 2 or 3.
params: {mode: 1}
buffers:
  setting: {dtype: i32, init: [mode]}
  parity: {dtype: i32, shape: 1}
  choice: {dtype: i32, shape: 1, init: -1}
nodes:
  is_odd:
    type: conditional
    if: setting(0) % 2 == 1
    then: {mark: {type: memset, to: parity, value: 1}}
    else: {mark: {type: memset, to: parity, value: 2}}
  pick:
    type: conditional
    switch: setting(0) # past the last case, none runs
    cases:
      - mark: {type: memset, to: choice, value: 10}
      - mark: {type: memset, to: choice, value: 20}
      - mark: {type: memset, to: choice, value: 30}
expect:
  parity: 1 if mode % 2 == 1 else 2
  choice: 10 * (mode + 1) if 0 <= mode < 3 else -1
