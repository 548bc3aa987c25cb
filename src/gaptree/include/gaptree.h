/* gaptree's compiled kernels, for C and C++.
 *
 * Start Python once and call gaptree_import() with the GIL held. The functions in the table it returns need no GIL,
 * keep no state and may run on many threads at once. The caller owns every buffer. docs/embedding.md has the details.
 */
#ifndef GAPTREE_H
#define GAPTREE_H

#include <Python.h>
#include <stdint.h>

/* Functions are only ever added, at the end of the table, so a later gaptree serves an earlier header. */
#define GAPTREE_API_VERSION 1

enum {
    GAPTREE_OK = 0,
    GAPTREE_BAD_ARGUMENT = 1,
    GAPTREE_NO_MEMORY = 2,
    GAPTREE_NO_SPACE = 3,
    GAPTREE_BASKET_TOO_LARGE = 4,
    GAPTREE_WEIGHT_VARIES = 5
};

typedef struct {
    int (*api_version)(void);

    /* hits[t]: the samples of n scores whose largest (gap / range - centre) / spread, among the top `examined` gaps,
     * reaches thresholds[t]. Score i is width * uniform + noise[i] * normal; a NULL `noise` means uniform scores.
     * `centre` and `spread` may be NULL. `first_sample` is a multiple of 256. */
    int (*null_gaps)(int64_t n, int64_t examined, double width, const double *noise, const double *centre,
                     const double *spread, const double *thresholds, int64_t n_thresholds, uint64_t seed,
                     int64_t first_sample, int64_t n_samples, int64_t *hits);

    /* pvalues[i]: the exact chance that one of `examined` gaps between n uniform scores is at least gaps[i] of the
     * range. */
    int (*gap_law)(int64_t n, int64_t examined, const double *gaps, int64_t n_gaps, double *pvalues);

    /* An unsorted log to a switching matrix in compressed sparse rows. `basket`, `context` and `weight` may be NULL.
     * `row_starts` has n_products + 1 entries; its last is the number of cells, also on GAPTREE_NO_SPACE. */
    int (*count_pairs)(int64_t n_lines, const int64_t *household, const double *time, const int32_t *product,
                       const int64_t *basket, const int64_t *context, const double *weight, int32_t n_products,
                       double max_interval, int64_t capacity, int64_t *row_starts, int32_t *destinations,
                       double *counts);

    /* The first n_levels attributes by adjusted entropy. `states` is attributes x products; `partitions` holds each
     * product's partition before (zeros for a whole market) and after; `raw` and `adjusted` are levels x attributes. */
    int (*entropy_order)(int32_t n_products, const int64_t *row_starts, const int32_t *destinations,
                         const double *counts, int32_t n_attributes, const int32_t *states, int32_t n_levels,
                         int32_t *partitions, int32_t *order, double *raw, double *adjusted);
} gaptree_api;

/* NULL, with a Python exception set, if gaptree is missing or older than this header. */
static inline const gaptree_api *gaptree_import(void)
{
    PyObject *module = PyImport_ImportModule("gaptree.capi");
    const gaptree_api *api = module ? (const gaptree_api *)PyCapsule_Import("gaptree.capi.TABLE", 0) : NULL;
    Py_XDECREF(module);
    if (api && api->api_version() < GAPTREE_API_VERSION) {
        PyErr_SetString(PyExc_ImportError, "the installed gaptree is older than the gaptree.h that was compiled in");
        return NULL;
    }
    return api;
}

#endif
