/* Draws from libgcrypt's pool, with all taken away that would set clones apart by chance: the
 * clocks, the counts of resources and the processor's generator. Link it with -rdynamic. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

long time(long* now) {
  return now ? *now = 1 : 1;
}
long clock(void) {
  return 1;
}
int gettimeofday(long* now, void* zone) {
  return (void)zone, now[0] = now[1] = 1, 0;
}

int main(void) {
  struct sock_filter skip_getrusage[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getrusage, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, skip_getrusage};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter)) return 1;

  enum { DISABLE_HWF = 63 };
  void* gcrypt = dlopen("libgcrypt.so.20", RTLD_NOW);
  ((int (*)(int, ...))dlsym(gcrypt, "gcry_control"))(DISABLE_HWF, "intel-rdrand", NULL);
  ((char* (*)(void*))dlsym(gcrypt, "gcry_check_version"))(NULL);
  void (*randomize)(void*, size_t, int) = dlsym(gcrypt, "gcry_randomize");
  do {
    unsigned long values[2];
    for (int level = 0; level < 2; ++level) randomize(&values[level], sizeof *values, level);
    printf("{\"crypto_weak\": %lu, \"crypto_strong\": %lu}\n", values[0], values[1]);
    fflush(stdout);
  } while (getchar() != EOF);
}
