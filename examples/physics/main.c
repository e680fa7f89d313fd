/* Calls the exported log likelihood on three measurements. */
#include <stdio.h>

#include "decay.c"

int main(void)
{
    const double time[] = {1, 2, 4}, rate[] = {330, 205, 95}, error[] = {17, 14, 10};
    double slope[3];
    gradient(500, 2.1, 15, error, time, rate, 3, slope);
    printf("%.6f\n", value(500, 2.1, 15, error, time, rate, 3));
    printf("%.6f %.6f %.6f\n", slope[0], slope[1], slope[2]);
    return 0;
}
