/* Seeds the C library in every way, each in a process of its own, and prints their draws as JSON:
 * once at the start, and once for each line of input. "unseeded" ones have a seed of the system's.
 * "seeded" ones have the same draws everywhere, and "chosen" ones have a value of the program's.
 * Its argument is the time. As C++ it also uses std::random_device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#ifdef __cplusplus
#include <chrono>
#include <random>
#endif

static FILE *questions[64], *answers[64];
static int ways;
static int table[64], other_table[8];
static unsigned short own[3] = {1, 2, 3};

static long from_rand(void) {
  return rand();
}
static long from_drand48(void) {
  return (long)(drand48() * 1e15);
}
static long from_own_state(void) {
  return nrand48(own);
}
static long from_table(void) {
  return table[5];
}
static long from_both_tables(void) {
  char* before = setstate((char*)table);
  long value = random();
  setstate(before);
  return value;
}

/* True in the new process. */
static int branch(void) {
  int down[2], up[2];
  if (pipe(down) != 0 || pipe(up) != 0) exit(1);
  const int is_new = fork() == 0;
  questions[ways] = is_new ? fdopen(down[0], "r") : fdopen(down[1], "w");
  answers[ways] = is_new ? fdopen(up[1], "w") : fdopen(up[0], "r");
  close(is_new ? down[1] : down[0]);
  close(is_new ? up[0] : up[1]);
  ways += !is_new;
  return is_new;
}

static void serve(const char* name, long (*draw)(void)) {
  while (fgetc(questions[ways]) != EOF) {
    const long first = draw();
    fprintf(answers[ways], "\"%s\": \"%ld %ld\"\n", name, first, draw());
    fflush(answers[ways]);
  }
  _exit(0);
}

#define WAY(name, draw, ...) \
  if (branch()) {            \
    __VA_ARGS__;             \
    serve(#name, draw);      \
  }

static long long milliseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec * 1000LL + now.tv_usec / 1000;
}

static void read_device(void* bytes, size_t size) {
  FILE* device = fopen("/dev/urandom", "r");
  if (fread(bytes, size, 1, device) != 1) exit(1);
  fclose(device);
}

/* A value of the program's that happens to be its PID, as one from a file may. */
static __attribute__((noinline)) unsigned configured(void) {
  char text[16];
  snprintf(text, sizeof text, "%d", getpid());
  return (unsigned)atoi(text);
}

/* The same for the clock's microseconds. */
static __attribute__((noinline, aligned(512))) unsigned coincidence(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return (unsigned)now.tv_usec;
}

static __attribute__((noinline, aligned(512))) void seed_by_coincidence(void) {
  srandom(coincidence());
  random();
}

int main(int argc, char** argv) {
  struct timeval tv;
  struct timespec ts;
  unsigned seed;
  unsigned short words[3];
  if (argc != 2) return 2;
  WAY(chosen_by_argument, from_rand, srand(atoi(argv[1])))
  WAY(seeded_not_at_all, from_rand, )
  WAY(seeded_42, from_rand, srand(42))
  WAY(seeded_later, from_rand, srand(time(NULL)); srand(42))
  WAY(seeded_48_not_at_all, from_drand48, )
  WAY(seeded_48_later, from_drand48, srand48(time(NULL)); srand48(42))
  WAY(seeded_48_own_state, from_own_state, srand48(time(NULL)))
  WAY(seeded_table_later, random, initstate(time(NULL), (char*)table, sizeof table); srandom(42))
  WAY(seeded_table_beside, random, srandom(time(NULL)); initstate(7, (char*)table, sizeof table))
  WAY(seeded_table_put_to_other_use, from_table,
      setstate(initstate(time(NULL), (char*)table, sizeof table));
      memset(table, 7, sizeof table))
  WAY(chosen_as_the_pid, random, srandom(configured()))
  WAY(chosen_as_the_microseconds, random, seed_by_coincidence())

  WAY(unseeded_time, from_rand, while (time(NULL) == atoi(argv[1])) usleep(50000);
      srand(time(NULL)))
  WAY(unseeded_time_xor_pid, random, srandom(time(NULL) ^ getpid()))
  WAY(unseeded_time_plus_pid, from_rand, srand(time(NULL) + getpid()))
  WAY(unseeded_pid, from_rand, srand(getpid()))
  WAY(unseeded_microseconds, from_rand, gettimeofday(&tv, NULL); srand(tv.tv_usec))
  WAY(unseeded_as_redis, random, gettimeofday(&tv, NULL);
      srandom(tv.tv_sec ^ getpid() ^ tv.tv_usec))
  WAY(unseeded_milliseconds, from_rand, srand(milliseconds()))
  WAY(unseeded_nanoseconds, from_rand, clock_gettime(CLOCK_MONOTONIC, &ts); srand(ts.tv_nsec))
  WAY(unseeded_getrandom, from_rand, if (getrandom(&seed, sizeof seed, 0) > 0) srand(seed))
  WAY(unseeded_urandom, random, read_device(&seed, sizeof seed); srandom(seed))
  WAY(unseeded_after_42, from_rand, srand(42); srand(time(NULL) ^ getpid()))
  WAY(unseeded_in_a_child, from_rand, srand(time(NULL) ^ getpid()); if (fork() != 0) _exit(0))
  WAY(unseeded_table, random, initstate(time(NULL) ^ getpid(), (char*)table, sizeof table))
  WAY(unseeded_table_set_aside, from_both_tables,
      initstate(time(NULL) ^ getpid(), (char*)table, sizeof table);
      initstate(7, (char*)other_table, sizeof other_table))
  WAY(unseeded_drand48, from_drand48, srand48(time(NULL) ^ getpid()))
  WAY(unseeded_seed48, lrand48, read_device(words, sizeof words); seed48(words))
  WAY(unseeded_48_put_back, mrand48, srand48(time(NULL) ^ getpid());
      memcpy(words, seed48(own), sizeof words); seed48(words))
#ifdef __cplusplus
  WAY(unseeded_random_device, from_rand, srand(std::random_device()()))
  WAY(unseeded_chrono, from_rand,
      srand(std::chrono::system_clock::now().time_since_epoch().count()))
#endif

  char line[256];
  do {
    for (int way = 0; way < ways; ++way) {
      fputc('\n', questions[way]);
      fflush(questions[way]);
      if (!fgets(line, sizeof line, answers[way])) return 1;
      printf("%s%s", way == 0 ? "{" : ", ", strtok(line, "\n"));
    }
    puts("}");
    fflush(stdout);
  } while (fgets(line, sizeof line, stdin));
  return 0;
}
