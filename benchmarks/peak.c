/* The most that a core can do: twelve vectors multiplied and added in a round, none waiting. */
typedef float Vector __attribute__((vector_size(4 * LANES)));
#define EACH(index) _Pragma("GCC unroll 12") for (int index = 0; index < 12; index++)

void multiply(int rounds) {
    Vector sums[12], factor = {0};
    EACH(i) sums[i] = factor;
    while (rounds--) EACH(i) __asm__ volatile("vfmadd231ps %1, %1, %0" : "+v"(sums[i]) : "v"(factor));
}
