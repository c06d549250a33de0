"""Minimise a NumPy function with an optimizer alone: Rosenbrock's valley, whose floor is all 1s."""

import numpy as np
from scipy.optimize import rosen, rosen_der

from headwood.optimizers import Adam, CosineDecay, ExponentialMovingAverage

N_STEPS = 5000

point = np.full(5, -0.5)
optimizer = Adam(learning_rate=CosineDecay(0.05, N_STEPS))
state = optimizer.init(point)
average = ExponentialMovingAverage(decay=0.99)

while state.step < N_STEPS:
    optimizer.update(point, rosen_der(point), state, constraint=lambda x: x.clip(-2, 2))
    average.update(point)
    if state.step % 1000 == 0:
        print(f"step {state.step}: {rosen(point):.2e}, at the average {rosen(average.value):.2e}")

print("Minimum found at", point.round(4))
