// Reading points from strided columns, each of its own type.
#include "primitives/warp.cuh"

#ifndef DIMS
#define DIMS 3
#define X_TYPE int
#define Y_TYPE int
#define Z_TYPE int
#endif

// Strides count items. In two dimensions `z` is any column, and is not read.
#define COLUMN_PARAMETERS                                                                   \
    const X_TYPE* __restrict__ x, i64 x_stride, const Y_TYPE* __restrict__ y, i64 y_stride, \
        const Z_TYPE* __restrict__ z, i64 z_stride
