import java.net.Socket;
import java.security.Security;
import javax.net.ssl.SSLSocketFactory;
import lastbyte.lb25519.Lb25519Provider;

/** A user's program: prints what a TLS server on this machine says. Arguments: PORT [preferred]. */
public final class Fetch {
  private Fetch() {}

  /** Takes its certificates from the JDK's usual properties. */
  public static void main(String[] arguments) throws Exception {
    if (arguments.length > 1) {
      Security.insertProviderAt(new Lb25519Provider(), 1);
    }
    int port = Integer.parseInt(arguments[0]);
    try (Socket socket = SSLSocketFactory.getDefault().createSocket("127.0.0.1", port)) {
      socket.getInputStream().transferTo(System.out);
    }
  }
}
