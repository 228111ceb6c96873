// Thin wrappers for the PTX that the asynchronous programs here use.
#pragma once
#include <cstdint>

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define AT(pointer) "r"(unsigned(__cvta_generic_to_shared(pointer)))

#define INIT(barrier, count) ASM("mbarrier.init.shared.b64 [%0], %1;" ::AT(barrier), "r"(count))
#define ARRIVE(barrier) ASM("mbarrier.arrive.shared.b64 _, [%0];" ::AT(barrier))
#define EXPECT(barrier, bytes) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::AT(barrier), "r"(bytes))
#define WAIT_AT(scope, barrier, parity)                                                                 \
  ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire." scope ".shared.b64 p, [%0], %1;" \
      " @!p bra again; }" ::AT(barrier), "r"(parity))
#define WAIT(barrier, parity) WAIT_AT("cta", barrier, parity)

#define COPY(to, from) ASM("cp.async.ca.shared.global [%0], [%1], 4;" ::AT(to), "l"(from))
#define WAIT_COPIES() ASM("cp.async.wait_all;" ::)
#define BULK_LOAD(to, from, bytes, barrier)                                                 \
  ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" \
      ::AT(to), "l"(from), "r"(bytes), AT(barrier))
#define BULK_STORE(to, from, bytes) \
  ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), AT(from), "r"(bytes))
#define WAIT_BULK_STORES() ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::)
#define PROXY_FENCE() ASM("fence.proxy.async;" ::)

// A 64x8x16 half-precision product, with both operands taken from one unswizzled tile of 2,048 bytes.
#define DESCRIPTOR(tile) (uint64_t(__cvta_generic_to_shared(tile)) >> 4 | 8ull << 16 | 16ull << 32)
#define WGMMA(d, descriptor)                                                                            \
  ASM("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor))
#define WGMMA_FENCE(d) ASM("wgmma.fence.sync.aligned;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) :)
#define WGMMA_WAIT(d)                                                         \
  ASM("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) :)
