description: Parity of 16 bits over four values of tau, and with a number of steps asked for instead.
extends: act_quick
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, halting_bias: -1, grid: {tau: [3e-4, 3e-3, 3e-2, 3e-1]}}
  Target: {halting: act, halting_bias: -1, grid: {ponder_target: [2, 5]}}
