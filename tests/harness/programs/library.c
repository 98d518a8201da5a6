/* Built three times, with another NAME and STRIDE: one linked library, and two for dlopen. */
unsigned NAME(unsigned (*function)(unsigned), unsigned value);

unsigned NAME(unsigned (*function)(unsigned), unsigned value)
{
#if STRIDE > 1
    if (value > 5)
        value = function(value + STRIDE);
#endif
    for (unsigned i = value % 4; i > 0; i--)
        value = function(value);
    return value;
}
