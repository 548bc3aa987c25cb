"""Gaps between sorted scores drawn from a null model, sixteen samples at a time."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from gaptree._kernels.lanes cimport LANES, aligned_zeros, log32
from gaptree._kernels.null_model cimport BLOCK, CountExceedances, NullModel
from gaptree._kernels.random cimport Streams, next_bits, open_unit, seed_streams
from gaptree._kernels.status cimport BAD_ARGUMENT, NO_MEMORY, OK


cdef extern from "<math.h>" nogil:
    float sqrtf(float x)


cdef double TIE = 1e-6  # the samples are in single precision, and rounding must not break a tie


cdef void draw_exponentials(Streams* shared, int64_t rows, float* out) noexcept nogil:
    cdef Streams streams = shared[0]  # a local copy stays in registers
    cdef int64_t row
    cdef int lane
    for row in range(rows):
        for lane in range(LANES):
            out[row * LANES + lane] = -log32(open_unit(next_bits(&streams, lane)))
    shared[0] = streams


cdef void draw_normals(Streams* shared, int64_t rows, float* out) noexcept nogil:
    """Box-Muller, two rows at a time, so `out` needs a spare row."""
    cdef Streams streams = shared[0]
    cdef int64_t pair
    cdef int lane
    cdef float radius, angle, z, sine, cosine
    for pair in range((rows + 1) // 2):
        for lane in range(LANES):
            radius = sqrtf(<float>-2 * log32(open_unit(next_bits(&streams, lane))))
            # Half the angle lies within a quarter turn of zero, where short series suffice.
            angle = (open_unit(next_bits(&streams, lane)) - <float>0.5) * <float>3.141592653589793
            z = angle * angle
            sine = angle * (<float>1 + z * (<float>(-1.0 / 6) + z * (<float>(1.0 / 120) + z * (
                <float>(-1.0 / 5040) + z * (<float>(1.0 / 362880) + z * <float>(-1.0 / 39916800))))))
            cosine = <float>1 + z * (<float>-0.5 + z * (<float>(1.0 / 24) + z * (
                <float>(-1.0 / 720) + z * (<float>(1.0 / 40320) + z * <float>(-1.0 / 3628800)))))
            out[2 * pair * LANES + lane] = radius * (<float>2 * sine * cosine)
            out[(2 * pair + 1) * LANES + lane] = radius * (cosine * cosine - sine * sine)
    shared[0] = streams


cdef void draw_scores(const NullModel* model, Streams* shared, float* scores) noexcept nogil:
    draw_normals(shared, model.n, scores)
    cdef Streams streams = shared[0]
    cdef float noise, width = <float>model.width, tail = <float>model.tail
    cdef int64_t i
    cdef int lane
    for i in range(model.n):
        noise = <float>model.noise[i]
        for lane in range(LANES):
            scores[i * LANES + lane] *= noise
    if width != 0:
        for i in range(model.n):
            for lane in range(LANES):
                scores[i * LANES + lane] += width * open_unit(next_bits(&streams, lane))
    if tail != 0:
        for i in range(model.n):
            for lane in range(LANES):
                scores[i * LANES + lane] -= tail * log32(open_unit(next_bits(&streams, lane)))
    shared[0] = streams


cdef inline void order_rows(float* upper, float* lower) noexcept nogil:
    cdef float a[LANES]
    cdef float b[LANES]
    cdef int lane
    for lane in range(LANES):
        a[lane] = upper[lane] if upper[lane] > lower[lane] else lower[lane]
        b[lane] = upper[lane] if upper[lane] < lower[lane] else lower[lane]
    for lane in range(LANES):
        upper[lane] = a[lane]
    for lane in range(LANES):
        lower[lane] = b[lane]


cdef void sort_rows(float* scores, int64_t n) noexcept nogil:
    """Batcher's merge exchange, best first: a fixed network, so all lanes sort together."""
    cdef int64_t top = 1, p, q, r, distance, i
    while 2 * top < n:
        top *= 2
    p = top
    while p:
        q, r, distance = top, 0, p
        while True:
            i = r
            while i + distance < n:
                order_rows(scores + i * LANES, scores + (i + distance) * LANES)
                i += 1
                i += (i & p) ^ r  # skip to the next index whose bit p equals r
            if q == p:
                break
            distance, q, r = q - p, q // 2, p
        p //= 2


cdef inline void sum_rows(const float* gaps, int64_t start, int64_t stop, float* out) noexcept nogil:
    cdef float total[LANES]
    cdef int64_t i
    cdef int lane
    for lane in range(LANES):
        total[lane] = 0
    for i in range(start, stop):
        for lane in range(LANES):
            total[lane] += gaps[i * LANES + lane]
    for lane in range(LANES):
        out[lane] = total[lane]


cdef void draw_gaps(const NullModel* model, Streams* streams, float* gaps, float* inverse_range) noexcept nogil:
    cdef float upper[LANES]
    cdef float middle[LANES]
    cdef float lower[LANES]
    cdef float depth[LANES]
    cdef float fence = <float>model.fence if model.fence > 0 else <float>1e30
    cdef int64_t i, quarter = model.n // 4
    cdef int lane
    if model.noise == NULL:
        # Uniform gaps are exponentials over their sum, so there is nothing to sort.
        draw_exponentials(streams, model.n - 1, gaps)
    else:
        draw_scores(model, streams, gaps)
        sort_rows(gaps, model.n)
        for i in range((model.n - 1) * LANES):
            gaps[i] -= gaps[i + LANES]
    sum_rows(gaps, 0, quarter, upper)
    sum_rows(gaps, quarter, model.n - 1 - quarter, middle)
    for lane in range(LANES):
        depth[lane] = lower[lane] = 0
    for i in range(model.n - 1 - quarter, model.n - 1):
        for lane in range(LANES):
            depth[lane] += gaps[i * LANES + lane]
            lower[lane] = depth[lane] if depth[lane] <= fence * middle[lane] else lower[lane]
    for lane in range(LANES):
        inverse_range[lane] = <float>1 / (upper[lane] + middle[lane] + lower[lane] + <float>1e-30)


cdef void largest_gaps(
    const float* gaps, const float* inverse_range, const float* centre, const float* inverse_spread, int64_t examined,
    float* out,
) noexcept nogil:
    cdef float largest[LANES]
    cdef float value
    cdef int64_t i
    cdef int lane
    for lane in range(LANES):
        largest[lane] = <float>-1e30
    for i in range(examined):
        for lane in range(LANES):
            value = (gaps[i * LANES + lane] * inverse_range[lane] - centre[i]) * inverse_spread[i]
            largest[lane] = value if value > largest[lane] else largest[lane]
    for lane in range(LANES):
        out[lane] = largest[lane]


cdef bint is_valid(const NullModel* model, int64_t first_sample, int64_t n_samples) noexcept nogil:
    return 0 < model.examined < model.n and n_samples >= 0 and first_sample >= 0 and first_sample % BLOCK == 0


cdef int count_exceedances(
    const NullModel* model, const double* centre, const double* spread, const double* thresholds,
    int64_t n_thresholds, uint64_t seed, int64_t first_sample, int64_t n_samples, int64_t* hits,
) noexcept nogil:
    """hits[t] is the number of samples whose largest (scaled gap - centre) / spread reaches thresholds[t].

    `centre` and `spread` hold one value for each examined gap; NULL stands for zeros and ones.
    """
    if not is_valid(model, first_sample, n_samples) or n_thresholds < 0 or n_samples >= (<int64_t>1 << 34):
        return BAD_ARGUMENT
    cdef void* block
    cdef float* gaps = <float*>aligned_zeros(((model.n + 1 + n_thresholds) * LANES + 2 * model.n) * 4, &block)
    if block == NULL:
        return NO_MEMORY
    cdef int32_t* counts = <int32_t*>(gaps + (model.n + 1) * LANES)
    cdef float* centres = <float*>(counts + n_thresholds * LANES)
    cdef float* inverse_spreads = centres + model.n
    cdef float inverse_range[LANES]
    cdef float largest[LANES]
    cdef float threshold
    cdef Streams streams
    cdef int64_t i, done = 0
    cdef int lane
    for i in range(model.examined):
        centres[i] = <float>centre[i] if centre != NULL else 0
        inverse_spreads[i] = <float>(1 / spread[i]) if spread != NULL else 1
    while done < n_samples:
        if done % BLOCK == 0:
            seed_streams(&streams, seed, (first_sample + done) // BLOCK)
        draw_gaps(model, &streams, gaps, inverse_range)
        largest_gaps(gaps, inverse_range, centres, inverse_spreads, model.examined, largest)
        for i in range(n_samples - done, LANES):
            largest[i] = <float>-3e38
        for i in range(n_thresholds):
            threshold = <float>max(thresholds[i] - TIE * abs(thresholds[i]), -1e30)
            for lane in range(LANES):
                counts[i * LANES + lane] += largest[lane] >= threshold
        done += LANES
    for i in range(n_thresholds):
        hits[i] = 0
        for lane in range(LANES):
            hits[i] += counts[i * LANES + lane]
    free(block)
    return OK


cdef int sum_moments(
    const NullModel* model, uint64_t seed, int64_t first_sample, int64_t n_samples, double* sums, double* squares,
) noexcept nogil:
    """Add each examined scaled gap to `sums` and its square to `squares`, over whole blocks of samples."""
    if not is_valid(model, first_sample, n_samples) or n_samples % BLOCK:
        return BAD_ARGUMENT
    cdef void* block
    cdef float* gaps = <float*>aligned_zeros((model.n + 1 + 2 * model.examined) * LANES * 4, &block)
    if block == NULL:
        return NO_MEMORY
    cdef float* first = gaps + (model.n + 1) * LANES
    cdef float* second = first + model.examined * LANES
    cdef float inverse_range[LANES]
    cdef float value
    cdef Streams streams
    cdef int64_t i, step
    cdef int lane
    for step in range(n_samples // LANES):
        if step % (BLOCK // LANES) == 0:
            seed_streams(&streams, seed, (first_sample + step * LANES) // BLOCK)
        draw_gaps(model, &streams, gaps, inverse_range)
        for i in range(model.examined):
            for lane in range(LANES):
                value = gaps[i * LANES + lane] * inverse_range[lane]
                first[i * LANES + lane] += value
                second[i * LANES + lane] += value * value
    for i in range(model.examined * LANES):
        sums[i // LANES] += first[i]
        squares[i // LANES] += second[i]
    free(block)
    return OK


cdef class Null:
    """A `NullModel`, holding on to the array it points at."""

    cdef NullModel model
    cdef const double[::1] noise

    def __init__(self, int64_t n, int64_t examined, double width, double tail, noise, double fence):
        self.model = NullModel(n, examined, width, tail, NULL, fence)
        if noise is not None:
            self.noise = noise
            self.model.noise = &self.noise[0]

    def moments(self, uint64_t seed, int64_t start, int64_t stop, double[:, ::1] out):
        cdef int status
        with nogil:
            status = sum_moments(&self.model, seed, start, stop - start, &out[0, 0], &out[1, 0])
        return status

    def exceedances(
        self, const double[::1] centre, const double[::1] spread, const double[::1] thresholds,
        uint64_t seed, int64_t start, int64_t stop, int64_t[::1] hits,
    ):
        cdef int status
        with nogil:
            status = count_exceedances(
                &self.model, &centre[0], &spread[0], &thresholds[0], thresholds.shape[0], seed, start, stop - start,
                &hits[0],
            )
        return status


cdef CountExceedances entry_point = count_exceedances
ADDRESS = <size_t>entry_point  # how capi.pyx reaches whichever build was picked
BLOCK_SIZE = BLOCK
