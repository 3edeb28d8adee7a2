# Measured: from the least tau to the largest, accuracy falls from 98.8% to 85.9% and the steps from
# 4.0 to 1.8. The targets of 2 and 5 steps get 2.06 and 5.01.
description: Parity of 16 bits over four values of tau, and with a number of steps asked for instead.
extends: act_quick
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, halting_bias: -1, grid: {tau: [3e-4, 3e-3, 3e-2, 3e-1]}}
  Target: {halting: act, halting_bias: -1, grid: {ponder_target: [2, 5]}}
