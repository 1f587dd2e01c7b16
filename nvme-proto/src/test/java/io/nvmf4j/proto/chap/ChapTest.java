package io.nvmf4j.proto.chap;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.Text;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Keys, groups and messages. The responses themselves are checked by Linux, in the lab. */
class ChapTest {
    /** From nvme gen-dhchap-key. */
    private static final String KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";

    private final Random random = new Random(1);

    /** The digests are of the primes that OpenSSL has. */
    @ParameterizedTest
    @CsvSource({
        "FFDHE2048, 9cd3b7f336872f46c09428d1bbc19877",
        "FFDHE3072, 0eaf67db3a839156d5013494a5318a77",
        "FFDHE4096, 4648414224ac881b3d0dc59b466f96d0",
        "FFDHE6144, 227ac9066b3ddd9e193670cda2388fa8",
        "FFDHE8192, 770b14efaf6f049929c523113b3fa99a"
    })
    void derivesThePrimes(DhGroup group, String digest) {
        assertThat(HexFormat.of().formatHex(Hash.SHA256.digest(bytes(group.prime(), group))))
                .startsWith(digest);
    }

    @Test
    void keepsTheLeadingZeroesOfAValue() throws ChapException {
        // Without random bits the exponent is 2^256. About one base in 512 has a power that short.
        KeyExchange exchange = new KeyExchange(DhGroup.FFDHE2048, () -> 0);
        BigInteger base = BigInteger.TWO;
        BigInteger power;
        do {
            base = base.add(BigInteger.ONE);
            power = base.modPow(BigInteger.ONE.shiftLeft(256), DhGroup.FFDHE2048.prime());
        } while (power.bitLength() > 2039);
        assertThat(exchange.sharedSecret(bytes(base, DhGroup.FFDHE2048))).isEqualTo(bytes(power, DhGroup.FFDHE2048));
    }

    @Test
    void refusesValuesThatGiveTheSecretAway() {
        DhGroup group = DhGroup.FFDHE2048;
        KeyExchange exchange = new KeyExchange(group, random);
        for (BigInteger value :
                List.of(BigInteger.ZERO, BigInteger.ONE, group.prime().subtract(BigInteger.ONE), group.prime())) {
            assertThatThrownBy(() -> exchange.sharedSecret(bytes(value, group)))
                    .hasMessageContaining("not in the group");
        }
        assertThatThrownBy(() -> exchange.sharedSecret(new byte[0])).hasMessageContaining("needs 256");
    }

    @Test
    void takesAKeyAsPeopleSaveIt() {
        Secret secret = Secret.parse("it", KEY);
        assertThat(Secret.parse("it", "\uFEFF " + KEY + "\r\n")).isEqualTo(secret);
        assertThat(Secret.parse("it", KEY.substring(0, KEY.length() - 1))).isEqualTo(secret);
        assertThat(Secret.parse("it", KEY.replace(":00:", ":02:"))).isNotEqualTo(secret);
        assertThat(secret).hasToString("(hidden)");
    }

    @ParameterizedTest
    @CsvSource({
        "DHHC-1, DHHC-2, not one key",
        ":00:, :04:, transformation",
        "Bxf4, Bx_4, Base64",
        "Bxf4, '', '32, 48 or 64'",
        "Bxf4, Bxf5, checksum"
    })
    void saysWhatIsWrongWithAKeyButNotTheKey(String good, String bad, String problem) {
        assertThatThrownBy(() -> Secret.parse("the key", KEY.replace(good, bad)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll(problem, "gen-dhchap-key")
                .hasMessageNotContaining("86gia")
                .hasNoCause();
    }

    @Test
    void messagesHideAStrayKey() {
        assertThat(Text.quote("--x=" + KEY + " y")).isEqualTo("'--x=DHHC-1:(hidden) y'");
    }

    @Test
    void takesNvmetsNames() {
        assertThat(List.of("hmac(sha384)", "SHA-384", "sha384\n")).allMatch(name -> Hash.parse(name) == Hash.SHA384);
        assertThat(List.of("null", "None")).allMatch(name -> DhGroup.parse(name) == DhGroup.NULL);
        assertThatThrownBy(() -> Hash.parse("md5")).hasMessageContaining("sha256, sha384, sha512");
        assertThatThrownBy(() -> DhGroup.parse("2048")).hasMessageContaining("null, ffdhe2048");
    }

    @Test
    void aMessageSurvivesTheWireAndDamageIsOnlyEverRefused() throws ChapException {
        byte[] value = Transcript.newChallenge(Hash.SHA256, random);
        byte[] none = new byte[0];
        for (Message message : List.of(
                new Message.Negotiate(0xFFFE, 1, List.of(1, 3), List.of(0, 5, 200)),
                new Message.Challenge(1, 1, 2, -5, value, new byte[384]),
                new Message.Reply(2, value, 7, value, new byte[256]),
                new Message.Reply(2, value, 0, none, none),
                new Message.Success1(3, 32, value),
                new Message.Success1(3, 32, none),
                new Message.Success2(4),
                new Message.Failure1(5, Reason.FAILED),
                new Message.Failure2(6, Reason.HASH_UNUSABLE))) {
            byte[] bytes = MessageCodec.encode(message);
            assertThat(MessageCodec.decode(Arrays.copyOf(bytes, MessageCodec.BUFFER_BYTES)))
                    .hasSameClassAs(message)
                    .usingRecursiveComparison()
                    .isEqualTo(message);
            for (int i = 0; i < 500; i++) {
                byte[] damaged = bytes.clone();
                damaged[random.nextInt(Math.min(16, bytes.length))] = (byte) random.nextInt();
                try {
                    MessageCodec.decode(Arrays.copyOf(damaged, random.nextInt(bytes.length + 1)));
                } catch (ChapException e) {
                    assertThat(e.reason).isIn(Reason.INCORRECT_PAYLOAD, Reason.INCORRECT_MESSAGE);
                }
            }
        }
    }

    private static byte[] bytes(BigInteger value, DhGroup group) {
        return HexFormat.of().parseHex(("%0" + 2 * group.sizeBytes + "x").formatted(value));
    }
}
