/* postern-proxy-tls is no longer started. */
int main(void)
{
    return 1;
}
