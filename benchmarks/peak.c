/* The most that a core can do: twelve vectors multiplied and added in a round, none waiting. */
typedef float Vector __attribute__((vector_size(4 * LANES)));

void multiply(int rounds) {
    Vector sums[12] = {0}, factor = {0};
    for (int round = 0; round < rounds; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < 12; i++)
            __asm__ volatile("vfmadd231ps %1, %1, %0" : "+v"(sums[i]) : "v"(factor));
    }
}
