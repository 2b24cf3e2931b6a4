#pragma once

namespace speechtok::ops {

/// Makes libtorch reuse its large CPU blocks. malloc hands them back to the system at once, and every layer would then
/// pay a page fault for each 4 KB of each temporary.
void install_memory_pool();

/// Gives the blocks that are not in use back to the system.
void drain_memory_pool();

}  // namespace speechtok::ops
