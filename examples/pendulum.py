"""Finds the length of a pendulum from where it is after three seconds, by gradient descent."""

import weft as wp


@wp.kernel
def swing(length: wp.array[float], steps: int, seen: float, loss: wp.array[float]):
    angle = 1.0
    speed = 0.0
    for _ in range(steps):
        speed -= 0.001 * 9.81 / length[0] * wp.sin(angle)
        angle += 0.001 * speed
    loss[0] = (angle - seen) ** 2.0


length = wp.array([1.0], dtype=float, requires_grad=True)
loss = wp.zeros(1, requires_grad=True)
for iteration in range(12):
    with wp.Tape() as tape:
        wp.launch(swing, dim=1, inputs=[length, 3000, -0.4, loss])
    tape.backward(loss)
    print(f"{iteration:2}  length {length.numpy()[0]:.4f}  loss {loss.numpy()[0]:.2e}")
    length.assign(length.numpy() - 0.03 * length.grad.numpy())
    tape.reset()
