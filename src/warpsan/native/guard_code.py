"""The C++ that is linked with the engine: it survives a crash, and knows a checked build's allocations."""

DECLARATIONS = (
    "@crashed = external global i32",
    "declare void @fail_check(i64, i64) cold noreturn nounwind",
    "declare void @note_allocation(i64, i64, i64) nounwind",
    "declare i64 @is_allocated(i64, i64, i64) nounwind willreturn memory(read)",
)

SOURCE = r"""
#undef _FORTIFY_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

extern "C" {

int is_crashing, crashed;  // before and after the reason is written
char crash_reason[1024];

static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
static struct sigaction displaced[NSIG];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int holds;
static pthread_key_t way_out, signal_stack;  // not thread_local, which may allocate inside a handler

static void free_stack(void *memory) {
  stack_t now, none = {0, SS_DISABLE, 0};
  if (!sigaltstack(0, &now) && now.ss_sp == memory) sigaltstack(&none, 0);
  free(memory);
}

__attribute__((constructor)) static void start() {
  pthread_key_create(&way_out, 0);
  pthread_key_create(&signal_stack, free_stack);
}

// Only the first reason counts: other threads may crash because of it.
static void give_up(const char *first, const char *second) {
  if (!__sync_lock_test_and_set(&is_crashing, 1)) {
    snprintf(crash_reason, sizeof crash_reason, "%s%s", first, second);
    __atomic_store_n(&crashed, 1, __ATOMIC_RELEASE);
  }
  while (!__atomic_load_n(&crashed, __ATOMIC_ACQUIRE)) continue;
  siglongjmp(*(sigjmp_buf *)pthread_getspecific(way_out), 1);
}

void fail_check(const char *where, const char *what) { give_up(where, what); }

static const char *name_of(int number) {
  return number == SIGSEGV ? "SIGSEGV" : number == SIGBUS ? "SIGBUS" : number == SIGILL ? "SIGILL" : "SIGFPE";
}

static void on_signal(int number, siginfo_t *info, void *context) {
  bool was_sent = info->si_code <= 0;
  if (pthread_getspecific(way_out) && !was_sent) give_up(name_of(number), "");
  struct sigaction *theirs = &displaced[number];
  if (theirs->sa_handler != SIG_DFL && theirs->sa_handler != SIG_IGN && !(theirs->sa_flags & SA_RESETHAND))
    return theirs->sa_sigaction(number, info, context);
  sigaction(number, theirs, 0);
  if (was_sent) raise(number);  // a fault comes again by itself
}

// The handlers are ours only while someone holds them, so a program never finds them in place of its own.
void hold_signals() {
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal, ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  pthread_mutex_lock(&mutex);
  if (!holds++)
    for (int number : fatal) sigaction(number, &ours, &displaced[number]);
  pthread_mutex_unlock(&mutex);
}

void release_signals() {
  pthread_mutex_lock(&mutex);
  if (!--holds)
    for (int number : fatal) {
      struct sigaction latest;
      sigaction(number, &displaced[number], &latest);
      if (latest.sa_sigaction != on_signal) sigaction(number, &latest, 0);  // it was set meanwhile
    }
  pthread_mutex_unlock(&mutex);
}

// When a stack overflows, the handler needs another.
static void ensure_signal_stack() {
  if (pthread_getspecific(signal_stack)) return;
  stack_t theirs, ours = {malloc(1 << 16), 0, 1 << 16};
  pthread_setspecific(signal_stack, ours.ss_sp);
  if (ours.ss_sp && !sigaltstack(0, &theirs) && theirs.ss_flags & SS_DISABLE) sigaltstack(&ours, 0);
}

typedef long Function(long, long, long, long);

long call_guarded(Function *function, long a, long b, long c, long d) {
  sigjmp_buf here;
  volatile long result = 0;
  ensure_signal_stack();
  hold_signals();
  pthread_setspecific(way_out, &here);
  if (!crashed)
    if (!sigsetjmp(here, 0)) result = function(a, b, c, d);
  pthread_setspecific(way_out, 0);
  release_signals();
  return result;
}

long start_guarded(long *call) { return call_guarded((Function *)call[0], call[1], 0, 0, 0); }

// For each 32 bytes of the arena, where their allocation ends; zero if they are in none.
static unsigned long arena, arena_bytes;
static unsigned *ends;

void watch_arena(unsigned long start, unsigned long bytes) {
  void *map = mmap(0, bytes / 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ends = (unsigned *)map, arena = start, arena_bytes = map == MAP_FAILED ? 0 : bytes;
}

void note_allocation(unsigned long address, unsigned long bytes, long is_live) {
  unsigned long end = (address - arena + bytes + 31) / 32;
  for (unsigned long at = (address - arena) / 32; at < end && at < arena_bytes / 32; ++at)
    ends[at] = is_live ? end : 0;
}

long is_allocated(unsigned long address, unsigned long bytes, unsigned long base) {
  if (!bytes || address - arena >= arena_bytes) return 1;
  unsigned long end = ends[(address - arena) / 32];
  unsigned long meant = base - arena < arena_bytes ? ends[(base - arena) / 32] : 0;
  return (!meant || meant == end) && bytes <= arena_bytes && address - arena + bytes <= 32 * end;
}
}
"""
