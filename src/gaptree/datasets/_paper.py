from gaptree._switching.matrix import SwitchingMatrix


def paper_example() -> tuple[SwitchingMatrix, dict[str, list[str]]]:
    """Carter and Silverman's five products: the switching matrix and the product table.

    The attributes are those of their Table 2; Table 1 is misprinted.
    """
    counts = [[10, 1, 0, 1, 5], [2, 11, 1, 2, 1], [1, 0, 9, 5, 2], [1, 1, 6, 13, 0], [5, 1, 2, 1, 19]]
    products = {"product": list("ABCDE"), "brand": list("abcca"), "color": list("xyxxy"), "size": list("rstru")}
    return SwitchingMatrix(counts, products["product"]), products
