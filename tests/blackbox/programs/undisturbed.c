/* Does what the hooks must not disturb, and says so. It exports a variable named `time`. Its
 * children draw and seed while they hold a lock of the loader's for a thread that they lack. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* <pthread.h> would declare `time`. */
int pthread_create(pthread_t* thread, const void* attributes, void* (*run)(void*), void* argument);

double time;
static int is_inside[2];

static int stay(struct dl_phdr_info* module, size_t size, void* nothing) {
  (void)module, (void)size, (void)nothing;
  return write(is_inside[1], "", 1) == 1 ? pause() : 1;
}

static void* list_modules(void* nothing) {
  dl_iterate_phdr(stay, nothing);
  return NULL;
}

int main(void) {
  char bytes[256];
  pthread_t thread;
  srand(42);
  if (pipe(is_inside) != 0 || pthread_create(&thread, NULL, list_modules, NULL) != 0 ||
      read(is_inside[0], bytes, 1) != 1) {
    return 1;
  }
  if (fork() == 0) {
    alarm(30);
    srand(getpid());
    _exit(getentropy(bytes, 32) != 0 || getrandom(bytes, 44, 0) != 44 ||
          getrandom(bytes, 256, 0) != 256);
  }
  int status = 0;
  if (wait(&status) < 0 || status != 0) return 1;
  puts("undisturbed");
}
