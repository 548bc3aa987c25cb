/* gaptree's kernels from C. docs/embedding.md has the command that builds this. */
#include <gaptree.h>
#include <math.h>
#include <stdio.h>

static int run(const gaptree_api *gaptree)
{
    /* The widest of 38 gaps between 39 scores, at 3.5 of a range of 26.7. */
    double gap = 3.5 / 26.7, exact;
    int64_t hits;
    int status = gaptree->gap_law(39, 38, &gap, 1, &exact);
    if (!status) status = gaptree->null_gaps(39, 38, 0, NULL, NULL, NULL, &gap, 1, 0, 0, 99999, &hits);
    if (status) return status;
    printf("exact %.7f simulated %.5f\n", exact, (hits + 1) / 100000.0);

    /* Two households buy among four products. */
    int64_t household[] = {1, 2, 1, 2, 1, 2, 1, 2};
    double time[] = {1, 1, 2, 2, 3, 3, 4, 4};
    int32_t product[] = {0, 2, 1, 3, 0, 3, 1, 0};
    int64_t row_starts[5];
    int32_t destinations[16];
    double counts[16];
    status = gaptree->count_pairs(8, household, time, product, NULL, NULL, NULL, 4, INFINITY, 16, row_starts,
                                  destinations, counts);
    if (status) return status;
    printf("cells %d first %.1f\n", (int)row_starts[4], counts[0]);

    /* Size, then brand, of each product. */
    int32_t states[] = {0, 1, 0, 1, 0, 0, 1, 1}, partitions[4] = {0}, order[2];
    double raw[4], adjusted[4];
    status = gaptree->entropy_order(4, row_starts, destinations, counts, 2, states, 2, partitions, order, raw, adjusted);
    if (!status) printf("top %d entropy %.5f\n", (int)order[0], adjusted[order[0]]);
    return status;
}

int main(void)
{
    Py_Initialize();
    const gaptree_api *gaptree = gaptree_import();
    if (!gaptree) {
        PyErr_Print();
        return 1;
    }
    PyThreadState *python = PyEval_SaveThread(); /* the kernels need no GIL */
    int status = run(gaptree);
    PyEval_RestoreThread(python);
    return Py_FinalizeEx() < 0 ? 1 : status;
}
