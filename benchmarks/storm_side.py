"""Storm's side of a race: load a DRN file, then answer one query a line with the seconds that it took."""

import os
import sys
import time

import numpy as np
import stormpy

replies = os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Storm logs there.
model = stormpy.build_model_from_drn(sys.argv[1])
stormpy.model_checking(model, stormpy.parse_property('Pmax=? [ X X "init" ]'))  # Its own warm-up.
print("ready", file=replies, flush=True)
for query in sys.stdin:
    start = time.perf_counter()
    result = stormpy.model_checking(model, stormpy.parse_property(query))
    seconds = time.perf_counter() - start
    np.save(sys.argv[2], np.array(result.get_value_vector()))
    print(seconds, file=replies, flush=True)
