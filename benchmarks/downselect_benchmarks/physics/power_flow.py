"""AC power flow, solved by Newton's method in polar form. All quantities are per unit."""

from typing import NamedTuple

import numpy as np

import downselect as ds

TOLERANCE = 1e-9  # on any bus's power mismatch
MAX_STEPS = 20  # a grid that can carry its load takes about five


class Network(NamedTuple):
    """The lines, each as a π circuit, and the buses. Each case has its own lines in service.

    Attributes:
        incidence: A row for each line, with 1 and −1 at its two buses.
        series: Each line's series admittance, of shape (cases, lines). It is 0 for a line out.
        charging: Each line's whole shunt susceptance, in the same form.
        shunts: The susceptance of each bus's capacitors.
        setpoints: The voltage that a generator holds at each bus, or 0 where there is none.
        slack: The position of the bus whose angle is 0, and whose power makes up the balance.
    """

    incidence: np.ndarray
    series: np.ndarray
    charging: np.ndarray
    shunts: np.ndarray
    setpoints: np.ndarray
    slack: int

    def admittance(self) -> np.ndarray:
        """The bus admittance matrix Y of each case."""
        to_ground = self.shunts + self.charging @ np.abs(self.incidence) / 2
        between = self.incidence.T @ (self.series[:, :, None] * self.incidence)
        return between + 1j * _diagonal(to_ground)

    def currents(self, voltages: np.ndarray) -> np.ndarray:
        """The magnitude of each line's current, at the end where it is greater."""
        first = voltages[:, self.incidence.argmax(axis=1)]
        second = voltages[:, self.incidence.argmin(axis=1)]
        through = self.series * (first - second)
        half = 0.5j * self.charging
        return np.maximum(np.abs(through + half * first), np.abs(through - half * second))

    def losses(self, voltages: np.ndarray) -> np.ndarray:
        """The real power that each line turns into heat."""
        return self.series.real * np.abs(voltages @ self.incidence.T) ** 2


def solve(network: Network, injections: np.ndarray) -> np.ndarray:
    """The complex voltages V at which V conj(Y V) is the power injected, for each case.

    The unknowns are the angle at every bus but the slack, and the magnitude at every bus with no
    setpoint. The equations are those of real and of reactive power at the same buses. Generators
    have no reactive limits. `injections` and the result have the shape (cases, buses).
    """
    admittance = network.admittance()
    buses = len(network.setpoints)
    regulated = network.setpoints > 0
    unknown = np.flatnonzero(np.append(np.arange(buses) != network.slack, ~regulated))
    flat_start = np.append(np.zeros(buses), np.where(regulated, network.setpoints, 1.0))
    state = np.tile(flat_start, (len(injections), 1))

    for _ in range(MAX_STEPS):
        angles, magnitudes = state[:, :buses], state[:, buses:]
        voltages = magnitudes * np.exp(1j * angles)
        terms = voltages[:, :, None] * np.conj(admittance * voltages[:, None, :])
        error = terms.sum(axis=2) - injections
        mismatch = np.hstack([error.real, error.imag])[:, unknown]
        if np.abs(mismatch).max() < TOLERANCE:
            return voltages
        jacobian = _jacobian(terms, magnitudes)[:, unknown[:, None], unknown]
        try:
            state[:, unknown] -= np.linalg.solve(jacobian, mismatch[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            break
    raise ds.Failed("The power flow has no solution: a bus is cut off, or the voltage collapses.")


def _jacobian(terms: np.ndarray, magnitudes: np.ndarray) -> np.ndarray:
    """The derivatives of real and then reactive power, by angle and then by magnitude.

    With the terms Tᵢₖ = Vᵢ conj(Yᵢₖ Vₖ), the power is Sᵢ = Σₖ Tᵢₖ. Then ∂Sᵢ/∂θₖ = j (δᵢₖ Sᵢ − Tᵢₖ)
    and ∂Sᵢ/∂|Vₖ| = (δᵢₖ Sᵢ + Tᵢₖ) / |Vₖ|.
    """
    power = _diagonal(terms.sum(axis=2))
    by_angle = 1j * (power - terms)
    by_magnitude = (power + terms) / magnitudes[:, None, :]
    derivatives = np.concatenate([by_angle, by_magnitude], axis=2)
    return np.concatenate([derivatives.real, derivatives.imag], axis=1)


def _diagonal(rows: np.ndarray) -> np.ndarray:
    """A diagonal matrix for each row."""
    return rows[:, :, None] * np.eye(rows.shape[1])
