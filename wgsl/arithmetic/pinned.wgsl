// The `pinned` arithmetic: hardware floats that cannot be fused or regrouped. Subnormals,
// infinities, NaN and the signs of zeros are left to the adapter.

// @include "pins.wgsl"
// @include "unguarded.wgsl"
