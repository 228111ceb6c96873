"""The stand-in library's C++ source, for Linux on x86-64. It holds no CUDA logic: see `protocol`."""

from collections.abc import Iterable
from json import dumps

from warpsan.driver.standin import protocol

_WRITTEN_OUT = ("__cudaPushCallConfiguration", "__cudaPopCallConfiguration")


def remote(functions: Iterable[str], driver_table: Iterable[str], *, is_driver: bool) -> str:
    """For a checker in another process."""
    table = [".section .data.rel.ro", ".balign 8", f"{protocol.DRIVER_TABLE}:"]
    table += [f".quad {name}" for name in driver_table]
    declarations = f"""
constexpr bool IS_DRIVER = {is_driver:d};
enum {{ {", ".join(f"{command.name} = {command}" for command in protocol.Command)} }};
extern "C" __attribute__((visibility("hidden"))) word {protocol.DRIVER_TABLE}[];
#define ADDRESSES {", ".join(f"word({name})" for name in protocol.ADDRESSES)}
"""
    forwarded = (name for name in functions if name not in _WRITTEN_OUT)
    return _forwarding(forwarded, *table) + declarations + _REMOTE


def local(functions: Iterable[str]) -> str:
    """For a checker in the same process: each request goes to the function in the variable `HANDLER`."""
    return f"""{_forwarding(functions)}
__attribute__((visibility("protected"))) word (*handler)(Request *) asm(HANDLER);
static word ask(Request request) {{ return handler ? handler(&request) : 0; }}
"""


def _forwarding(functions: Iterable[str], *data: str) -> str:
    """The many functions are in assembly, which is quick to build. `protocol`'s constants become macros."""
    constants = {name: value for name, value in vars(protocol).items() if isinstance(value, int | str)}
    definitions = (f"#define {name} {dumps(value)}" for name, value in constants.items() if name.isupper())
    assembly = "\n".join([_ASSEMBLY, *(f"forwarder {name}" for name in functions), *data, ".text"])
    return "\n".join([*definitions, f'asm(R"({assembly})");', _REQUEST])


_ASSEMBLY = r"""
.macro forwarder name
  .pushsection .rodata
1: .asciz "\name"
  .popsection
  .globl \name
  .type \name, @function
\name: endbr64
  lea 1b(%rip), %r11
  jmp push_frame
  .size \name, . - \name
.endm

.text
push_frame:
  .cfi_startproc
  .irp register, r9, r8, rcx, rdx, rsi, rdi, r11
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %rsp, %rdi
  call forward
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
"""

_REQUEST = r"""
#include <string.h>
using word = unsigned long;
// The stack, once `push_frame` has pushed the name and the argument registers below the return address.
struct Frame { const char *name; word registers[6], caller, stack[ARGUMENT_WORDS - 6]; };
struct Request { char name[NAME_BYTES]; word caller, arguments[ARGUMENT_WORDS]; };
static word ask(Request request);

extern "C" __attribute__((visibility("hidden"))) word forward(const Frame &frame) {
  Request request{{}, frame.caller};
  strncpy(request.name, frame.name, NAME_BYTES);
  memcpy(request.arguments, frame.registers, sizeof frame.registers);
  memcpy(request.arguments + 6, frame.stack, sizeof frame.stack);
  return ask(request);
}
"""

_REMOTE = r"""
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

[[noreturn]] static void give_up() {
  char text[] = "warpsan: this process cannot reach the checker, which has ended or was never started\n";
  write(2, text, strlen(text));
  _exit(STOPPED_STATUS);
}

// Returns only if the system call that just failed was merely interrupted.
static void survive(int fd, ssize_t outcome) {
  if (outcome && errno == EINTR) return;
  if (outcome && errno == EFAULT) {  // crash, as the real runtime does on a bad host pointer
    close(fd);
    raise(SIGSEGV);
  }
  give_up();
}

static void move(int fd, bool sending, void *start, word size) {
  for (word done = 0; done < size;) {
    char *at = (char *)start + done;
    ssize_t count = sending ? send(fd, at, size - done, MSG_NOSIGNAL) : recv(fd, at, size - done, 0);
    if (count > 0) done += count;
    else survive(fd, count);
  }
}

static int take_descriptor(int fd) {
  char byte;
  iovec vector{&byte, 1};
  struct { word header[2]; int taken; } control{{}, -1};
  msghdr message{nullptr, 0, &vector, 1, &control, sizeof control};
  for (ssize_t count; (count = recvmsg(fd, &message, MSG_CMSG_CLOEXEC)) <= 0;) survive(fd, count);
  return control.taken;
}

static word obey(int fd) {
  while (true) {
    word command[COMMAND_WORDS];
    move(fd, false, command, sizeof command);
    word kind = command[0], *w = command + 1;
    if (kind == RETURN) return w[0];
    if (kind == RECEIVE || kind == SEND) {
      word width = w[1], rows = w[2] ? w[2] : 1, pitch = w[3];
      for (word row = 0; row < rows; row++) move(fd, kind == SEND, (char *)w[0] + row * pitch, width);
    } else if (kind == SEND_INDIRECT) {
      move(fd, true, *(void **)w[0], w[1]);
    } else {
      auto function = (word (*)(...))w[0];
      word result = kind == TAKE_DESCRIPTOR ? take_descriptor(fd)
                                            : function(w[1], w[2], w[3], w[4], w[5], w[6]);
      if (kind != CALL_QUIETLY) move(fd, true, &result, sizeof result);
    }
  }
}

static pthread_key_t key;  // a thread keeps its socket's number plus one under it
static void keep(long fd) { pthread_setspecific(key, (void *)(fd + 1)); }
static void hang_up(void *kept) { close(long(kept) - 1); }

// The thread on which host functions run. It is given its socket, and the checker fills in each job.
static pthread_t worker_id[1];
static void *worker(void *fd) {
  keep(long(fd));
  for (word job[4];;) {
    ask({WORKER_IDLE, 0, {word(job)}});
    ((void (*)(word, word, word))job[0])(job[1], job[2], job[3]);
  }
}

static int connection() {
  static word last_pid;
  if (void *kept = pthread_getspecific(key)) return long(kept) - 1;
  const char *name = getenv(SOCKET_VARIABLE);
  if (!name) give_up();
  sockaddr_un address{AF_UNIX};
  size_t length = strnlen(name, sizeof address.sun_path - 1);
  memcpy(address.sun_path + 1, name, length);  // an abstract name starts with a zero byte
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(fd, (sockaddr *)&address, sizeof address.sun_family + 1 + length)) give_up();
  keep(fd);
  word pid = getpid(), token;
  memcpy(&token, (void *)getauxval(AT_RANDOM), sizeof token);
  word hello[] = {pid, __atomic_exchange_n(&last_pid, pid, __ATOMIC_SEQ_CST), token, ADDRESSES};
  move(fd, true, hello, sizeof hello);
  obey(fd);
  return fd;
}

static word ask(Request request) {
  int fd = connection();
  move(fd, true, &request, sizeof request);
  return obey(fd);
}

__attribute__((constructor)) static void start() {
  pthread_key_create(&key, hang_up);
  pthread_atfork(nullptr, nullptr, [] {
    hang_up(pthread_getspecific(key));
    keep(-1);
  });
  if (IS_DRIVER) ask({DRIVER_LOADED});
}

struct dim3 { unsigned x, y, z; };
struct Configuration { dim3 grid, block; word shared, stream; };
constexpr word MOST_PENDING = 64;  // a launch's arguments may themselves launch
static thread_local Configuration pending[MOST_PENDING];
static thread_local word depth;

extern "C" int __cudaPushCallConfiguration(dim3 grid, dim3 block, word shared, word stream) {
  pending[depth++ % MOST_PENDING] = {grid, block, shared, stream};
  return 0;
}

extern "C" int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, word *shared, word *stream) {
  if (!depth) return ask({UNCONFIGURED});
  Configuration &last = pending[--depth % MOST_PENDING];
  *grid = last.grid;
  *block = last.block;
  *shared = last.shared;
  *stream = last.stream;
  return 0;
}
"""
