"""Number distinct keys in order of appearance."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free

from gaptree._kernels.folds cimport NO_KEY

ctypedef struct Slot:
    int64_t key
    int64_t code  # plus 1; 0 marks an empty slot


cdef inline Slot* find_slot(Slot* table, int bits, int64_t key) noexcept nogil:
    cdef uint64_t at = (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
    while table[at].code and table[at].key != key:
        at = (at + 1) & ((<uint64_t>1 << bits) - 1)
    return table + at


cdef class Numbering:
    """For one thread at a time."""

    cdef Slot* table
    cdef int bits
    cdef int64_t count

    def __dealloc__(self):
        free(self.table)

    cdef bint grow(self) noexcept nogil:
        cdef int bits = self.bits + 2 if self.bits else 10
        cdef Slot* table = <Slot*>calloc(<size_t>1 << bits, sizeof(Slot))
        cdef int64_t at
        if table == NULL:
            return False
        for at in range(<int64_t>1 << self.bits if self.bits else 0):
            if self.table[at].code:
                find_slot(table, bits, self.table[at].key)[0] = self.table[at]
        free(self.table)
        self.table, self.bits = table, bits
        return True

    def add(self, const int64_t[::1] keys, int32_t[::1] codes, int32_t[::1] firsts):
        """Fill `codes`, with -1 for a missing key. Returns how many keys are new; `firsts` starts with their rows."""
        cdef int64_t i, known = self.count
        cdef bint has_room = self.bits or self.grow()
        cdef Slot* slot
        with nogil:
            for i in range(keys.shape[0] if has_room else 0):
                slot = find_slot(self.table, self.bits, keys[i])
                codes[i] = <int32_t>(slot.code - 1)
                if slot.code or keys[i] == NO_KEY:
                    continue
                codes[i], firsts[self.count - known] = <int32_t>self.count, <int32_t>i
                self.count += 1
                slot[0] = Slot(keys[i], self.count)
                # A sparse table mispredicts less, for as long as it stays in cache.
                if self.count << (3 if self.bits < 16 else 1) > (<int64_t>1 << self.bits) and not self.grow():
                    has_room = False
                    break
        if not has_room:
            raise MemoryError
        return self.count - known
