// gaptree's kernels from C++, on threads of its own. docs/embedding.md has the command that builds this.
#include <gaptree.h>

#include <cstdio>
#include <future>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

static void check(int status)
{
    if (status != GAPTREE_OK) throw std::runtime_error("gaptree status " + std::to_string(status));
}

static void gaps(const gaptree_api &gaptree)
{
    const double gap = 3.5 / 26.7;
    // Runs of samples that start at multiples of 256 add up to exactly what one call gives.
    auto simulate = [&](int64_t first, int64_t count) {
        int64_t hits;
        check(gaptree.null_gaps(39, 38, 0, nullptr, nullptr, nullptr, &gap, 1, 0, first, count, &hits));
        return hits;
    };
    auto early = std::async(std::launch::async, simulate, 0, 51200);
    auto late = std::async(std::launch::async, simulate, 51200, 99999 - 51200);
    double exact;
    check(gaptree.gap_law(39, 38, &gap, 1, &exact));
    std::printf("exact %.7f simulated %.5f\n", exact, (early.get() + late.get() + 1) / 100000.0);
}

static void market(const gaptree_api &gaptree)
{
    const std::vector<int64_t> household{1, 2, 1, 2, 1, 2, 1, 2};
    const std::vector<double> time{1, 1, 2, 2, 3, 3, 4, 4};
    const std::vector<int32_t> product{0, 2, 1, 3, 0, 3, 1, 0}, states{0, 1, 0, 1, 0, 0, 1, 1};
    std::vector<int64_t> row_starts(5);
    std::vector<int32_t> destinations, partitions(4), order(2);
    std::vector<double> counts, raw(4), adjusted(4);
    auto count = [&] {
        return gaptree.count_pairs(household.size(), household.data(), time.data(), product.data(), nullptr, nullptr,
                                   nullptr, 4, std::numeric_limits<double>::infinity(), counts.size(),
                                   row_starts.data(), destinations.data(), counts.data());
    };
    int status = count();
    if (status == GAPTREE_NO_SPACE) {  // it has told us how many cells there are
        destinations.resize(row_starts.back());
        counts.resize(row_starts.back());
        status = count();
    }
    check(status);
    std::printf("cells %d first %.1f\n", static_cast<int>(counts.size()), counts[0]);
    check(gaptree.entropy_order(4, row_starts.data(), destinations.data(), counts.data(), 2, states.data(), 2,
                                partitions.data(), order.data(), raw.data(), adjusted.data()));
    std::printf("top %d entropy %.5f\n", order[0], adjusted[order[0]]);
}

int main()
{
    Py_Initialize();
    const gaptree_api *gaptree = gaptree_import();
    if (!gaptree) {
        PyErr_Print();
        return 1;
    }
    PyThreadState *python = PyEval_SaveThread();  // the kernels need no GIL
    gaps(*gaptree);
    market(*gaptree);
    PyEval_RestoreThread(python);
    return Py_FinalizeEx() < 0;
}
