// Tells whether a stock server, which listens on every interface, could be reached from outside.
#ifndef FERROFLOW_TESTS_LOOPBACK_H_
#define FERROFLOW_TESTS_LOOPBACK_H_

#include <ifaddrs.h>
#include <net/if.h>

static inline int has_only_loopback(void) {
  struct ifaddrs *all;
  if (getifaddrs(&all) != 0) return 0;
  int only = 1;
  for (struct ifaddrs *one = all; one; one = one->ifa_next) {
    if ((one->ifa_flags & IFF_UP) && !(one->ifa_flags & IFF_LOOPBACK)) only = 0;
  }
  freeifaddrs(all);
  return only;
}

#endif  // FERROFLOW_TESTS_LOOPBACK_H_
