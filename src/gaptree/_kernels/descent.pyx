"""Fit a tree as a model of switching, by expectation-maximisation over the depth at which each switch was drawn.

Arrays are depths x products, and `nodes` numbers each product's node across all depths.
"""

from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef double PRIOR_SWITCHES = 20  # how firmly a node's weight is held to the mean of its depth


cdef class Fit:
    """`pull` and `stay` are the start, and with `rates` hold the outcome."""

    cdef const int64_t[:, ::1] nodes
    cdef const uint8_t[:, ::1] is_open
    cdef double[::1] pull
    cdef double[:, ::1] stay, rates, drawn, reached, fellows, by_node
    cdef Py_ssize_t n_depths, n

    def __init__(self, nodes, is_open, pull, stay, rates):
        self.nodes, self.is_open, self.pull, self.stay, self.rates = nodes, is_open, pull, stay, rates
        self.n_depths, self.n = nodes.shape
        self.drawn, self.reached, self.fellows = np.empty((3, *nodes.shape))
        self.by_node = np.empty((nodes.max() + 1, 2))

    def run(self, const double[:, ::1] counts, const double[::1] arrivals, int n_rounds):
        """`counts` are each product's switches out, by the depth of the last node that both ends share."""
        with nogil:
            for _ in range(n_rounds):
                self.set_rates()
                self.share_out(counts)
                self.set_stay()
                self.set_pull(arrivals)
            self.set_rates()

    cdef void set_rates(self) noexcept nogil:
        """The chance of drawing at each depth, for each unit of the pull of the others in the node."""
        cdef Py_ssize_t depth, i
        cdef double going
        self.by_node[:, :] = 0
        for depth in range(self.n_depths):
            for i in range(self.n):
                self.by_node[self.nodes[depth, i], 0] += self.pull[i]
        for i in range(self.n):
            going = 1
            for depth in range(self.n_depths):
                self.fellows[depth, i] = self.by_node[self.nodes[depth, i], 0] - self.pull[i]
                self.rates[depth, i] = self.per_pull(going * (1 - self.stay[depth, i]), depth, i)
                going *= self.stay[depth, i]

    cdef inline double per_pull(self, double value, Py_ssize_t depth, Py_ssize_t i) noexcept nogil:
        return value / self.fellows[depth, i] if self.is_open[depth, i] else 0

    cdef void share_out(self, const double[:, ::1] counts) noexcept nogil:
        """The switches expected to be drawn at each depth, and at it or below."""
        cdef Py_ssize_t depth, i
        cdef double rate, explained, below
        for i in range(self.n):
            rate = explained = below = 0
            for depth in range(self.n_depths):
                rate += self.rates[depth, i]
                self.drawn[depth, i] = counts[depth, i] / rate if counts[depth, i] > 0 else 0
            for depth in reversed(range(self.n_depths)):
                explained += self.drawn[depth, i]
                self.drawn[depth, i] = self.rates[depth, i] * explained
                below += self.drawn[depth, i]
                self.reached[depth, i] = below

    cdef void set_stay(self) noexcept nogil:
        cdef Py_ssize_t depth, i, node
        cdef double descents, visits, mean
        self.by_node[:, :] = 0
        for depth in range(self.n_depths - 1):
            descents, visits = 0.5, 1
            for i in range(self.n):
                if self.is_open[depth + 1, i]:
                    descents += self.reached[depth + 1, i]
                    visits += self.reached[depth, i]
                    self.by_node[self.nodes[depth, i], 0] += self.reached[depth + 1, i]
                    self.by_node[self.nodes[depth, i], 1] += self.reached[depth, i]
            for i in range(self.n):
                node = self.nodes[depth, i]
                mean = (self.by_node[node, 0] + PRIOR_SWITCHES * descents / visits) / (
                    self.by_node[node, 1] + PRIOR_SWITCHES
                )
                self.stay[depth, i] = mean if self.is_open[depth + 1, i] else 0

    cdef void set_pull(self, const double[::1] arrivals) noexcept nogil:
        """Arrivals overstate the pull of products in a loyal branch, which are offered to switchers more often."""
        cdef Py_ssize_t depth, i
        cdef double offers, wanted = 0, total = 0
        self.by_node[:, :] = 0
        for depth in range(self.n_depths):
            for i in range(self.n):
                self.drawn[depth, i] = self.per_pull(self.drawn[depth, i], depth, i)
                self.by_node[self.nodes[depth, i], 0] += self.drawn[depth, i]
        for i in range(self.n):
            offers = 0.5
            for depth in range(self.n_depths):
                offers += self.by_node[self.nodes[depth, i], 0] - self.drawn[depth, i]
            self.pull[i] = arrivals[i] / offers
            wanted, total = wanted + arrivals[i], total + self.pull[i]
        for i in range(self.n):
            self.pull[i] *= wanted / total
