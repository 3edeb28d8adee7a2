description: Graves's sorting of 15 values, over his 37 values of tau and without ACT.
extends: act_parity
base: {problem: sort}
