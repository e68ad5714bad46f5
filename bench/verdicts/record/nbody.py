"""A pure Python kernel: steps a small n-body system, and prints the seconds taken."""

import time

BODIES = 24
STEPS = 25


def step(positions: list[complex], velocities: list[complex]) -> None:
    for i, here in enumerate(positions):
        for there in positions:
            gap = there - here
            velocities[i] += 1e-3 * gap / (abs(gap) ** 3 + 1e-2)
    for i, velocity in enumerate(velocities):
        positions[i] += 1e-3 * velocity


def main() -> None:
    positions = [complex(i % 5, i // 5) for i in range(BODIES)]
    velocities = [0j] * BODIES
    start = time.perf_counter()
    for _ in range(STEPS):
        step(positions, velocities)
    print(f"{time.perf_counter() - start:.9f}")


if __name__ == "__main__":
    main()
