// `isolate COMMAND...` runs a command in a new network namespace that has only loopback.
#define _GNU_SOURCE
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int fail(const char *what) {
  perror(what);
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  if (argc < 2) return fputs("usage: isolate COMMAND...\n", stderr), EXIT_FAILURE;
  // Anybody but root needs a user namespace to own the network.
  if (unshare(geteuid() == 0 ? CLONE_NEWNET : CLONE_NEWUSER | CLONE_NEWNET) != 0) {
    return fail("cannot make a network namespace");
  }
  struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
  if (ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &loopback) != 0) {
    return fail("cannot bring loopback up");
  }
  execvp(argv[1], argv + 1);
  return fail(argv[1]);
}
