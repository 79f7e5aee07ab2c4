/* Threads that draw without rest from the C libraries, and check that each draw fills just its
 * buffer. For each line of input, prints every thread's first draws since the latest restore. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { KEPT = 12 };
typedef uint64_t Value;

static void (*sqlite3_randomness)(int, void*);
static int (*gnutls_rnd)(int, void*, size_t);
static int (*PK11_GenerateRandom)(void*, int);
static void (*gcry_create_nonce)(void*, size_t);
static void (*gcry_randomize)(void*, size_t, int);

static int from_random(Value* v) {
  return *v = (Value)random() << 31 | random(), 0;
}
static int from_rand48(Value* v) {
  return *v = (Value)lrand48() << 31 | lrand48(), 0;
}
static int from_sqlite(Value* v) {
  return sqlite3_randomness(sizeof *v, v), 0;
}
static int from_gnutls_nonce(Value* v) {
  return gnutls_rnd(0, v, sizeof *v);
}
static int from_gnutls_key(Value* v) {
  return gnutls_rnd(2, v, sizeof *v);
}
static int from_nss(Value* v) {
  return PK11_GenerateRandom(v, sizeof *v);
}
static int from_gcrypt_nonce(Value* v) {
  return gcry_create_nonce(v, sizeof *v), 0;
}
static int from_gcrypt_pool(Value* v) {
  return gcry_randomize(v, sizeof *v, 1), 0;
}

static struct Job {
  const char* name;
  int (*draw)(Value*);
  Value first[KEPT];
} jobs[] = {
#define JOB(name) {#name, from_##name, {0}}
    JOB(random),     JOB(rand48), JOB(sqlite),       JOB(gnutls_nonce),
    JOB(gnutls_key), JOB(nss),    JOB(gcrypt_nonce), JOB(gcrypt_pool)};
enum { JOBS = sizeof jobs / sizeof *jobs };

/* How many each job has kept. Every restore wipes them, and then the draw under way is dropped. */
static int* counts;

static void* work(void* argument) {
  struct Job* job = argument;
  int* count = &counts[job - jobs];
  for (;;) {
    int before = __atomic_load_n(count, __ATOMIC_SEQ_CST);
    Value values[3] = {7, 0, 7};
    if (job->draw(&values[1]) != 0 || values[0] != 7 || values[1] == 0 || values[2] != 7) abort();
    if (before > KEPT) continue;
    if (before > 0) job->first[before - 1] = values[1];
    __sync_bool_compare_and_swap(count, before, before + 1);
  }
}

static void* find(const char* library, const char* name) {
  void* function = dlsym(dlopen(library, RTLD_NOW), name);
  if (!function) abort();
  return function;
}

int main(void) {
#define FIND(library, name) name = find(library, #name)
  FIND("libsqlite3.so.0", sqlite3_randomness);
  FIND("libgnutls.so.30", gnutls_rnd);
  FIND("libnss3.so", PK11_GenerateRandom);
  FIND("libgcrypt.so.20", gcry_create_nonce);
  FIND("libgcrypt.so.20", gcry_randomize);
  ((int (*)(void*))find("libnss3.so", "NSS_NoDB_Init"))(NULL);
  ((char* (*)(void*))find("libgcrypt.so.20", "gcry_check_version"))(NULL);
  srandom(time(NULL));
  srand48(time(NULL));

  counts = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (madvise(counts, 4096, MADV_WIPEONFORK) != 0) return 1;
  pthread_t thread;
  for (int at = 0; at < JOBS; ++at) pthread_create(&thread, NULL, work, &jobs[at]);
  do {
    for (int at = 0; at < JOBS; ++at) {
      while (__atomic_load_n(&counts[at], __ATOMIC_SEQ_CST) <= KEPT) usleep(10000);
      printf("%s\"%s\": [", at ? "], " : "{", jobs[at].name);
      for (int n = 0; n < KEPT; ++n) printf("%s%lu", n ? ", " : "", jobs[at].first[n]);
    }
    puts("]}");
    fflush(stdout);
  } while (getchar() != EOF);
  _exit(0);
}
