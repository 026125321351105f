// An MPI job whose last rank has four times the work of the others. Each prints its rank and its
// process id.
#include <mpi/mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) void solve(int parts)
{
    for (int i = 0; i < parts; i++)
        usleep(100000);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d %d\n", rank, getpid());
    solve(rank == size - 1 ? 4 : 1);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
