"""Metropolis-Hastings chains whose proposals follow a normal approximation of the posterior.

A position z stands for the point `centre + root @ z`, so that the approximation is a standard
normal. A move is accepted if the energy rises by less than its `allowance`, an exponential draw.
"""

from libc.math cimport cos, exp, sin
from libc.string cimport memcpy

from headwood._core.bayes.energy cimport Energy
from headwood._core.bayes.products cimport multiply, multiply_by_transpose

import numpy as np


def walk_proposals(const double[:, ::1] excess, const double[:, ::1] allowances):
    """Run independence chains. Return, by chain and step, the proposal at which each stands.

    `excess` is each proposal's energy less its negative log density as a proposal.
    """
    cdef Py_ssize_t[:, ::1] held = np.empty(np.shape(excess), dtype=np.intp)
    cdef Py_ssize_t chain, step, current
    for chain in range(excess.shape[0]):
        current = 0
        for step in range(excess.shape[1]):
            if excess[chain, step] - excess[chain, current] < allowances[chain, step]:
                current = step
            held[chain, step] = current
    return held.base


def follow_orbits(Energy energy not None, centre, root, double[:, ::1] positions,
                  double[::1] energies, const double[:, :, ::1] momenta,
                  const double[:, ::1] angles, const double[:, ::1] allowances, int n_kicks):
    """Make Hamiltonian moves on all chains in step, updating `positions` and their `energies`.

    The other arrays are by move and chain. A move turns through `n_kicks` times its angle.
    Return the positions after each move, and each move's chance of acceptance.
    """
    cdef Orbits orbits = Orbits(energy, centre, root, positions.shape[0])
    cdef double[:, :, ::1] visited = np.empty_like(momenta)
    cdef double[:, ::1] chances = np.empty_like(angles)
    cdef Py_ssize_t move, chain, size = energy.size, n_bytes = 8 * size * positions.shape[0]
    cdef double rise
    with nogil:
        for move in range(momenta.shape[0]):
            memcpy(&orbits.position[0, 0], &positions[0, 0], n_bytes)
            memcpy(&orbits.momentum[0, 0], &momenta[move, 0, 0], n_bytes)
            orbits.follow(&angles[move, 0], n_kicks)
            for chain in range(positions.shape[0]):
                rise = orbits.energies[chain] - energies[chain]
                rise += kinetic(&orbits.momentum[chain, 0], size)
                rise -= kinetic(&momenta[move, chain, 0], size)
                chances[move, chain] = 1 if rise <= 0 else exp(-rise) if rise > 0 else 0  # or NaN
                if rise < allowances[move, chain]:
                    energies[chain] = orbits.energies[chain]
                    memcpy(&positions[chain, 0], &orbits.position[chain, 0], 8 * size)
            memcpy(&visited[move, 0, 0], &positions[0, 0], n_bytes)
    return visited.base, chances.base


cdef class Orbits:
    """Split Hamiltonian dynamics: exact turns under the standard normal, and kicks by the rest.

    Both keep volume, and half a turn on each side of a kick makes the path reversible.
    """

    cdef Energy energy
    cdef const double[::1] centre
    cdef const double[:, ::1] root
    cdef double[:, ::1] position, momentum, points, gradient
    cdef double[::1] energies
    cdef Py_ssize_t n_chains, size

    def __init__(self, Energy energy, centre, root, Py_ssize_t n_chains):
        self.energy, self.centre, self.root = energy, centre, root
        self.n_chains, self.size, self.energies = n_chains, energy.size, np.empty(n_chains)
        self.position, self.momentum, self.points, self.gradient = np.empty(
            (4, n_chains, energy.size)
        )

    cdef int follow(self, const double* angles, int n_kicks) except -1 nogil:
        """Move to the end of each chain's path, and find the energy there."""
        cdef int kick
        self.turn(angles, 0.5)
        for kick in range(n_kicks):
            self.kick(angles)
            self.turn(angles, 1 if kick + 1 < n_kicks else 0.5)
        self.locate()
        return self.energy.evaluate(&self.points[0, 0], self.n_chains, False, &self.energies[0])

    cdef void turn(self, const double* angles, double share) noexcept nogil:
        cdef Py_ssize_t chain, j
        cdef double cosine, sine, position, momentum
        for chain in range(self.n_chains):
            cosine, sine = cos(share * angles[chain]), sin(share * angles[chain])
            for j in range(self.size):
                position, momentum = self.position[chain, j], self.momentum[chain, j]
                self.position[chain, j] = cosine * position + sine * momentum
                self.momentum[chain, j] = cosine * momentum - sine * position

    cdef int kick(self, const double* angles) except -1 nogil:
        cdef Py_ssize_t chain, j
        cdef double* slope = &self.points[0, 0]  # which are free once they have been evaluated
        self.locate()
        self.energy.evaluate(&self.points[0, 0], self.n_chains, True, &self.gradient[0, 0])
        multiply(&self.gradient[0, 0], &self.root[0, 0], slope, self.n_chains, self.size, self.size)
        for chain in range(self.n_chains):
            for j in range(self.size):
                self.momentum[chain, j] -= angles[chain] * (
                    slope[chain * self.size + j] - self.position[chain, j]
                )
        return 0

    cdef void locate(self) noexcept nogil:
        cdef Py_ssize_t chain, j
        multiply_by_transpose(&self.position[0, 0], &self.root[0, 0], &self.points[0, 0],
                              self.n_chains, self.size, self.size)
        for chain in range(self.n_chains):
            for j in range(self.size):
                self.points[chain, j] += self.centre[j]


cdef inline double kinetic(const double* momentum, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0
    for j in range(size):
        total += momentum[j] * momentum[j]
    return total / 2
