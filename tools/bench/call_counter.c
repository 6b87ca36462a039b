/* Preloaded into a program, counts its heap allocations and mutex locks, and prints both at exit.
 */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

/* glibc's allocator under its other names, since dlsym itself may allocate. */
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static atomic_ulong allocations;
static atomic_ulong locks;

EXPORTED void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

EXPORTED void* calloc(size_t count, size_t size) {
  ++allocations;
  return __libc_calloc(count, size);
}

EXPORTED void* realloc(void* block, size_t size) {
  ++allocations;
  return __libc_realloc(block, size);
}

EXPORTED void* aligned_alloc(size_t alignment, size_t size) {
  ++allocations;
  return __libc_memalign(alignment, size);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static _Atomic(void*) next;
  if (next == NULL) next = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  ++locks;
  return (__extension__(int (*)(pthread_mutex_t*)) next)(mutex);
}

__attribute__((destructor)) static void report(void) {
  fprintf(stderr, "allocations %lu\nlocks %lu\n", (unsigned long)allocations, (unsigned long)locks);
}
