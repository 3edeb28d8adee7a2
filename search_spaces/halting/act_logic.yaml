description: Graves's logic of 10 gates, over his 37 values of tau and without ACT.
extends: act_parity
base: {problem: logic}
